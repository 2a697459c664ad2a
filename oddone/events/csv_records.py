"""Records from CSV."""

import pyarrow as pa
import pyarrow.csv

from oddone.events.batch import BadInput
from oddone.events.layout import Layout, Records


def to_records(text: bytes, layout: Layout) -> Records:
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            convert_options=pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(layout.names(), pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise BadInput(f"the body is neither JSON nor CSV with a header: {error}") from None
    if layout.sources["sensor"] not in table.column_names:
        raise BadInput("the body is neither JSON nor CSV with a header that names the sensor")
    return Records(len(table), {n: table[n].to_pylist() for n in layout.names() if n in table.column_names}, {})
