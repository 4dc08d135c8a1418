"""One job: its contenders, their check, and their turns at the timer."""
