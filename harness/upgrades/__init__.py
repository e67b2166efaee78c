"""What an upgrade changes, and at which release."""
