"""What a curve holds, its rows with their verdicts, and the views of it."""
