"""Failures that end the tool with a message, and with the exit statuses of gridgemm."""


class StudyError(Exception):
    status = 1


class BadInputError(StudyError):
    status = 2
