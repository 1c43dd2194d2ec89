"""What a site relies on still works when Rollcall is first on PATH."""
