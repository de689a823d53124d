"""Makes inputs that are past a limit, and as small as that allows."""

import io
import json
import math
import struct
import zipfile
import zlib

MIB = 1 << 20
SQUARE = [[0, 0], [0, 1], [1, 1], [1, 0], [0, 0]]
SHEETS = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def write(path, content):
    """A number stands for a sparse file of that size."""
    with path.open("wb") as file:
        if isinstance(content, int):
            file.truncate(content)
        else:
            file.write(content.encode() if isinstance(content, str) else content)
    return path


def zipped(files):
    """A number stands for that many MiB of spaces."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            with archive.open(name, "w") as file:
                for piece in [b" " * MIB] * content if isinstance(content, int) else [content]:
                    file.write(piece.encode() if isinstance(piece, str) else piece)
    return packed.getvalue()


def nested(opening, closing, levels, inside=""):
    return opening * levels + inside + closing * levels


def alias_bomb():
    """A billion values in a few hundred bytes."""
    lines = ["a0: &a0 [x, x, x, x, x, x, x, x, x, x]"]
    return "\n".join(lines + [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 9)]) + "\n"


def doubling(times=40):
    """A template that writes one number, and on its way makes a text of 2**times bytes."""
    return "{% set s = 'x' %}" + "{% set s = s ~ s %}" * times + "{{ s | length }}"


def short_rows(first_column):
    """A table of over 20,000,000 cells, once its rows are filled out."""
    return ",".join([first_column, *(f"c{n}" for n in range(1999))]) + "\nx,1" * 10_001


def network(**keys):
    return json.dumps({"network": "big", "embeddings": "none"} | keys)


def ring(vertices):
    points = [[math.cos(n * math.tau / vertices), math.sin(n * math.tau / vertices)] for n in range(vertices)]
    return json.dumps({"type": "Polygon", "coordinates": [[*points, points[0]]]})


def star(points):
    """A ring in which nearly every edge crosses every other."""
    turns = [n * (points // 2) * math.tau / points for n in range(points)]
    return json.dumps({"type": "Polygon", "coordinates": [[[math.cos(it), math.sin(it)] for it in turns]]})


def topojson(points, uses):
    arc = [[n / points, n % 2] for n in range(points)]
    shape = {"type": "Polygon", "arcs": [[0] * uses]}
    return json.dumps({"type": "Topology", "arcs": [arc], "objects": {"zones": shape}})


def kml(inside):
    return f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{inside}</Document></kml>'


def shapefile(points, uses, rows=1, columns=1):
    """Zipped. Its index names one polygon `uses` times."""

    def header(body_bytes):
        return struct.pack(">7i", 9994, 0, 0, 0, 0, 0, 50 + body_bytes // 2) + struct.pack("<2i8d", 1000, 5, *[0] * 8)

    corners = SQUARE + [SQUARE[0]] * (points - len(SQUARE))
    shape = struct.pack("<i4d3i", 5, 0, 0, 1, 1, 1, points, 0) + b"".join(struct.pack("<2d", *it) for it in corners)
    record, index = struct.pack(">2i", 1, len(shape) // 2) + shape, struct.pack(">2i", 50, len(shape) // 2) * uses
    fields = b"".join(struct.pack("<11sc4xB15x", b"c%d" % n, b"C", 1) for n in range(columns))
    table = struct.pack("<4BIHH20x", 3, 99, 1, 1, rows, 33 + len(fields), 1 + columns) + fields + b"\r"
    files = {"shp": header(len(record)) + record, "shx": header(len(index)) + index}
    files["dbf"] = table + (b" " + b"a" * columns) * rows
    return zipped({f"zones.{ending}": content for ending, content in files.items()})


def relationships(kind, target):
    one = f'<Relationship Id="r1" Type="{RELATIONS}/{kind}" Target="{target}"/>'
    return f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{one}</Relationships>'


def workbook(sheet, shared="x"):
    """`sheet` is a list of the cells that hold the shared text, one in each row, or MiB of spaces."""
    if not isinstance(sheet, int):
        rows = "".join(f'<row r="{n}"><c r="{it}{n}" t="s"><v>0</v></c></row>' for n, it in enumerate(sheet, 1))
        sheet = f'<worksheet xmlns="{SHEETS}"><sheetData>{rows}</sheetData></worksheet>'
    sheets = '<sheets><sheet name="Shops" sheetId="1" r:id="r1"/></sheets>'
    return zipped(
        {
            "_rels/.rels": relationships("officeDocument", "xl/workbook.xml"),
            "xl/workbook.xml": f'<workbook xmlns="{SHEETS}" xmlns:r="{RELATIONS}">{sheets}</workbook>',
            "xl/_rels/workbook.xml.rels": relationships("worksheet", "worksheets/sheet1.xml"),
            "xl/sharedStrings.xml": f'<sst xmlns="{SHEETS}"><si><t>{shared}</t></si></sst>',
            "xl/worksheets/sheet1.xml": sheet,
        }
    )


def docx(body):
    """`body` is XML, or MiB of spaces."""
    words = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    part = body if isinstance(body, int) else f'<w:document xmlns:w="{words}"><w:body>{body}</w:body></w:document>'
    return zipped({"_rels/.rels": relationships("officeDocument", "word/document.xml"), "word/document.xml": part})


def pdf(mebibytes):
    """One page, whose content unpacks to that many MiB of spaces."""
    packer = zlib.compressobj(1)
    stream = b"".join(packer.compress(b" " * MIB) for _ in range(mebibytes)) + packer.flush()
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 100 100] /Contents 4 0 R >>",
        b"<< /Filter /FlateDecode /Length %d >>\nstream\n%s\nendstream" % (len(stream), stream),
    ]
    file, index = b"%PDF-1.4\n", b"xref\n0 5\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    return file + index + b"trailer\n<< /Size 5 /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n" % len(file)
