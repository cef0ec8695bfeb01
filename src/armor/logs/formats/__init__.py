"""Other tools' log formats, each turned into a table and the reading options that it implies."""
