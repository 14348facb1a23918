"""Exercises that the engine checks. Feedback names what is off, and never the answer."""

from armviz.exercises.editing import reach_shape, repair
from armviz.exercises.predicting import predict_shape
from armviz.exercises.wording import Verdict

__all__ = ["Verdict", "predict_shape", "reach_shape", "repair"]
