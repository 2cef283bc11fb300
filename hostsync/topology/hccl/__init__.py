"""Rank tables for HCCL, the collective library of Ascend NPUs."""
