"""One reader for every dated table: sources -> table -> layout -> records -> grid."""
