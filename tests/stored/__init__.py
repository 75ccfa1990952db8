"""What each release stored, in a folder named after its commit. None of it is ever made again."""
