"""Files for other tools: TensorBoard, Optuna, Parquet, a model card and a starter job."""
