"""Devices, OpenVINO compilation, parallel execution and atomic writes."""
