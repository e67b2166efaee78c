"""What makes the generated parts of the manual. The wheel has none of it."""
