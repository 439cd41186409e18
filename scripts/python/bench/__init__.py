"""Runs reducers over a folder of cases and compares them by one clock."""
