"""What people see of curves. Matplotlib and pandas are imported only once they are needed."""
