"""What people read: TensorBoard, figures, tables and the HTML report."""
