"""Output folders: what they hold, who owns it, and reading it back."""
