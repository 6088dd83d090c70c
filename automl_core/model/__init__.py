"""What a saved model holds. The names of these classes and of their fields are a stored format."""
