"""Shows results: in the terminal, and as JUnit, HTML, Markdown and CSV."""
