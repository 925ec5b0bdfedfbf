"""The schemas of the stored formats and of the JSON output.

A schema's attribute names are the stored keys, and their order is the stored order, so neither
follows a rename in the code. This package imports no domain class: the package that defines a
class converts it, attribute by attribute, where the type checker sees both sides.

To change a stored format, raise its `FORMAT_VERSION`, keep the old schema and add a migration, as
`checkpoint.py` does. A new key needs no new version if it has a default that suits older files.
"""
