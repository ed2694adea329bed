"""Throwaway PostgreSQL clusters and sessions, shared by the tests, the demo and the benchmark."""
