"""From out-of-fold predictions to a model and an estimate: ranking, the blend, calibration, and assembly."""
