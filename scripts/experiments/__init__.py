"""The paper's experiments. Each writes its files to a folder and returns its tables as Markdown."""
