"""The auxiliary models that terms ask for: biased models, teachers and weak learners."""
