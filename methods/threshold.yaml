# A control: plain training, then the threshold that is best on dev.
method: {threshold: {}}
