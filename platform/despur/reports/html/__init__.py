"""`report.html`. A section is a module in `sections/`, listed in `document.SECTIONS`."""
