"""Proposals, racing, halving and selection. It sees dev scores only."""
