"""Results for people: runs.csv, summary.csv, report.html and tables in the terminal."""
