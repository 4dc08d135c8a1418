"""What every DSL has in common. None of it counts towards a DSL's code size."""
