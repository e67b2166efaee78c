# The plugin would take the user's scenarios for tests of ours.
collect_ignore = ["project"]
