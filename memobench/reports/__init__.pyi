from .authoring import Report as Report
