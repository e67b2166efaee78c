"""What a record shows: its outcome, and its cause. For a user's log, blocks -> scan -> triage."""
