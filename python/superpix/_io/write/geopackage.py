"""Replacement of one layer of a GeoPackage in one transaction, which pyogrio does not offer."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

_LOCK_TIMEOUT = 30  # in seconds
_FIRST_CUSTOM_SRS_ID = 100_000
_WKT2_COLUMN = "definition_12_063"  # of the extension gpkg_crs_wkt
_CATALOG_TABLES = ("gpkg_contents", "gpkg_geometry_columns", "gpkg_extensions", "gpkg_ogr_contents")


def has_geopackage(path: Path) -> bool:
    """Return False if `path` is missing or empty. Raise OSError if it has other content."""
    if not path.is_file() or not path.stat().st_size:
        return False
    with _open_database(path) as database:
        database.execute("SELECT 1 FROM gpkg_contents, gpkg_spatial_ref_sys LIMIT 1")
    return True


def copy_layer(source: Path, target: Path, layer: str) -> None:
    """Replace `layer` of `target` with that of `source`, which GDAL has just written."""
    with _open_database(target) as database:
        execute = database.execute
        execute("ATTACH ? AS source", [f"{source.as_uri()}?mode=ro"])
        execute("BEGIN IMMEDIATE")
        _drop_layer(database, layer)
        column, source_srs_id = execute(
            "SELECT column_name, srs_id FROM source.gpkg_geometry_columns"
        ).fetchone()
        tables = (*_CATALOG_TABLES, layer, f"rtree_{layer}_{column}")
        definitions = execute(
            "SELECT type, tbl_name, sql FROM source.sqlite_master "
            "WHERE sql NOT NULL AND name NOT IN (SELECT name FROM main.sqlite_master)"
        ).fetchall()
        for object_type, table, sql in definitions:
            if object_type == "table" and table in tables:
                execute(sql)
        for table in tables:
            names = ", ".join(map(_quote_identifier, _list_columns(database, table, "source")))
            condition = f"table_name = '{layer}'" if table in _CATALOG_TABLES else "true"
            execute(
                f"INSERT INTO main.{table} ({names}) "
                f"SELECT {names} FROM source.{table} WHERE {condition}"
            )
        if (srs_id := _copy_srs(database, source_srs_id)) != source_srs_id:
            for table in _CATALOG_TABLES[:2]:
                execute(f"UPDATE main.{table} SET srs_id = ? WHERE table_name = ?", [srs_id, layer])
            srs_bytes = srs_id.to_bytes(4, "little", signed=True)  # each geometry's header has them
            database.create_function(
                "set_srs", 1, lambda blob: blob and blob[:4] + srs_bytes + blob[8:]
            )
            execute(f"UPDATE main.{layer} SET {column} = set_srs({column})")
        # The triggers come last, because they call functions that only GDAL defines.
        for object_type, table, sql in definitions:
            if object_type == "trigger" and table == layer:
                execute(sql)
        execute("COMMIT")


@contextmanager
def _open_database(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection whose open transaction is rolled back at the end."""
    uri = f"{path.absolute().as_uri()}?mode=rw"
    try:
        with closing(
            sqlite3.connect(uri, timeout=_LOCK_TIMEOUT, uri=True, autocommit=True)
        ) as database:
            yield database
    except sqlite3.Error as error:
        raise OSError(f"cannot update {path} as a GeoPackage: {error}") from error


def _quote_identifier(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def _list_columns(database: sqlite3.Connection, table: str, schema: str = "main") -> list[str]:
    rows = database.execute("SELECT name FROM pragma_table_info(?, ?)", [table, schema])
    return [name for (name,) in rows]


def _drop_layer(database: sqlite3.Connection, layer: str) -> None:
    execute, condition = database.execute, f"lower(table_name) = '{layer}'"
    for (data_type,) in execute(f"SELECT data_type FROM main.gpkg_contents WHERE {condition}"):
        if data_type != "features":
            raise sqlite3.IntegrityError(f"the layer {layer} holds {data_type}, not features")
    for column in _list_columns(database, layer):
        execute(f"DROP TABLE IF EXISTS main.{_quote_identifier(f'rtree_{layer}_{column}')}")
    execute(f"DROP TABLE IF EXISTS main.{layer}")
    catalog = "SELECT name FROM main.sqlite_master WHERE type = 'table' AND name GLOB 'gpkg_*'"
    for (table,) in execute(catalog).fetchall():
        if "table_name" in _list_columns(database, table):
            execute(f"DELETE FROM main.{_quote_identifier(table)} WHERE {condition}")


def _copy_srs(database: sqlite3.Connection, source_srs_id: int) -> int:
    """Return the target's ID for a coordinate system of the source, which is added if necessary."""
    execute, table = database.execute, "gpkg_spatial_ref_sys"
    values = execute(f"SELECT * FROM source.{table} WHERE srs_id = ?", [source_srs_id]).fetchone()
    row = {_WKT2_COLUMN: "undefined"}
    row.update(zip(_list_columns(database, table, "source"), values, strict=True))
    if row["definition"] == "undefined" != row[_WKT2_COLUMN]:  # WKT 1 cannot express it
        key = _WKT2_COLUMN
        if key not in _list_columns(database, table):
            execute(f"ALTER TABLE main.{table} ADD {key} TEXT NOT NULL DEFAULT 'undefined'")
            execute(
                "INSERT INTO main.gpkg_extensions SELECT * FROM source.gpkg_extensions "
                "WHERE column_name = ?",
                [key],
            )
    else:
        key = "definition"
    match = f"SELECT srs_id FROM main.{table} WHERE {key} = :{key} AND srs_name = :srs_name"
    if existing := execute(match, row).fetchone():
        return existing[0]
    used_ids = [srs_id for (srs_id,) in execute(f"SELECT srs_id FROM main.{table}")]
    srs_id = source_srs_id
    if srs_id in used_ids:
        srs_id = max(*used_ids, _FIRST_CUSTOM_SRS_ID) + 1
    names = [name for name in _list_columns(database, table) if name in row]
    execute(
        f"INSERT INTO main.{table} ({', '.join(names)}) VALUES (:{', :'.join(names)})",
        row | {"srs_id": srs_id},
    )
    return srs_id
