"""What a scenario declares, and finding the declarations."""
