"""Images, video and labelled datasets: one checked type, and the file formats."""
