"""Where objects go, and the control images that say so."""
