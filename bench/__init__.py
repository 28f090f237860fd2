"""Benchmarks, and the fake API that they share with the tests."""
