"""Real servers and clients for the end-to-end tests, the demo and the benchmarks."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
