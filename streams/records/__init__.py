"""Typed views of the Avro records in `schemas/`, which document every field.

Times are seconds since 1970. A `version` or `lease` is an epoch in its high 32 bits and a
sequence number in its low ones, so the larger is the newer.
"""
