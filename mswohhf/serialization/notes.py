"""The schema of the notes database (SQLite), and the columns of the notes in a CSV export."""

FORMAT_VERSION = 1
"""The database's `user_version`. Release 0.1.0 left it at 0, with the table `notes` alone."""
NOTES_TABLES = (
    "CREATE TABLE IF NOT EXISTS notes "
    "(collection TEXT, id TEXT, tags TEXT, note TEXT, PRIMARY KEY (collection, id))",
    "CREATE TABLE IF NOT EXISTS earlier_lines "
    "(collection, id, line, PRIMARY KEY (collection, id, line))",
)
"""`collection` is the name of a data set. `id` is a row's id, or the hash of its text if it has
none. Neither depends on the code or the settings that scored the row. `earlier_lines` holds the
lines that a note had before it was edited."""
TAG_SEPARATOR = ", "

ID_COLUMN = "id"
TAGS_COLUMN = "tags"
NOTE_COLUMN = "note"
TEXT_COLUMN = "text"
COLUMN_BEFORE_TAGS = "corrected"
"""An export inserts the tags and the note after this column."""
