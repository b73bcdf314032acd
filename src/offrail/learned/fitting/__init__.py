"""Mining and calibration."""
