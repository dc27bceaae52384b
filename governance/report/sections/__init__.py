"""The parts of report.html. Each turns an Assessment into blocks, which one template draws."""
