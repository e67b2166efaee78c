"""The one reader of launch commands, whatever platform or script they are in."""
