"""What a model can say beside a prediction: reasons, intervals and drift."""
