"""What `report.html` is made of: its markup, style and scripts, and the data that they draw."""
