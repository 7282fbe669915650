// tiff decode: a file, as one block, to the size of a row and then rows with their samples
// together. tiff encode: rows, to a block of JPEG tables and then a block for each strip. It writes
// no tags.
#include "file/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tiffio.h>

// A picture is stored in strips, which are as wide as it is, or in tiles. Either is a piece here.
typedef struct {
    uint32_t width, height;
    uint32_t piece_width, piece_height;
    size_t piece_row_size, row_size;
    // More than one if each kind of sample has pieces of its own.
    int planes;
    size_t sample_size;
} Layout;

// The library has said why on standard error.
static void require(bool has_worked) {
    if (!has_worked) {
        exit(DAMAGED);
    }
}

// The caller reads standard error last, so a pipe's worth of it would block both.
static void report(const char *part, const char *format, va_list values) {
    static int left = 20;
    if (left > 0) {
        left--;
        (void)fprintf(stderr, "%s: ", part ? part : "TIFF");
        (void)vfprintf(stderr, format, values);
        (void)fputs(".\n", stderr);
    }
}

static tmsize_t on_read(thandle_t file, void *to, tmsize_t size) {
    return (tmsize_t)read_file(file, to, size);
}

static tmsize_t on_write(thandle_t file, void *from, tmsize_t size) {
    return (tmsize_t)write_file(file, from, size);
}

static toff_t on_size(thandle_t file) {
    return ((File *)file)->bytes.size;
}

static toff_t on_seek(thandle_t handle, toff_t offset, int whence) {
    File *file = handle;
    toff_t base = whence == SEEK_END ? file->bytes.size : file->position;
    return file->position = whence == SEEK_SET ? offset : base + offset;
}

static int on_close(thandle_t file) {
    (void)file;
    return 0;
}

static TIFF *open_file(File *file, const char *mode) {
    TIFFSetWarningHandler(NULL);
    TIFFSetErrorHandler(report);
    TIFF *tiff = TIFFClientOpen("TIFF", mode, file, on_read, on_write, on_seek, on_close, on_size,
                                NULL, NULL);
    require(tiff != NULL);
    return tiff;
}

static uint32_t lesser(uint32_t one, uint32_t other) {
    return one < other ? one : other;
}

static uint16_t short_tag(TIFF *tiff, uint32_t tag) {
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static uint32_t long_tag(TIFF *tiff, uint32_t tag) {
    uint32_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static Layout layout_of(TIFF *tiff) {
    bool is_tiled = TIFFIsTiled(tiff);
    Layout layout = {
        .width = long_tag(tiff, TIFFTAG_IMAGEWIDTH),
        .height = long_tag(tiff, TIFFTAG_IMAGELENGTH),
        .piece_width = long_tag(tiff, is_tiled ? TIFFTAG_TILEWIDTH : TIFFTAG_IMAGEWIDTH),
        .piece_height = long_tag(tiff, is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP),
        .piece_row_size = is_tiled ? TIFFTileRowSize(tiff) : TIFFScanlineSize(tiff),
        .planes = 1,
        .sample_size = short_tag(tiff, TIFFTAG_BITSPERSAMPLE) / 8,
    };
    layout.piece_height = lesser(layout.piece_height, layout.height);
    if (short_tag(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE) {
        layout.planes = (int)lesser(short_tag(tiff, TIFFTAG_SAMPLESPERPIXEL), setting("bands"));
    }
    layout.row_size = (size_t)TIFFScanlineSize(tiff) * layout.planes;
    require(layout.width == (uint32_t)setting("width"));
    require(layout.height == (uint32_t)setting("height"));
    require(layout.piece_width && layout.piece_height && layout.piece_row_size && layout.row_size);
    require(layout.planes == 1 || layout.sample_size);
    return layout;
}

// Copies one row of a piece to its place, `offset` bytes into that plane's row.
static void place(const Layout *layout, uint8_t *row, const uint8_t *from, size_t offset,
                  int plane) {
    size_t size = lesser(layout->piece_row_size, (layout->row_size / layout->planes) - offset);
    if (layout->planes == 1) {
        memcpy(row + offset, from, size);
        return;
    }
    for (size_t at = 0; at + layout->sample_size <= size; at += layout->sample_size) {
        uint8_t *pixel = row + ((offset + at) * layout->planes);
        memcpy(pixel + (plane * layout->sample_size), from + at, layout->sample_size);
    }
}

static void read_piece(TIFF *tiff, uint8_t *to, size_t size, uint32_t x, uint32_t y, int plane) {
    tmsize_t got =
        TIFFIsTiled(tiff)
            ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, x, y, 0, plane), to, (tmsize_t)size)
            : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, y, plane), to, (tmsize_t)size);
    require(got >= 0);
}

static void decode_samples(TIFF *tiff, const Layout *layout) {
    uint8_t *band = allocate(layout->piece_height, layout->row_size);
    uint8_t *piece = allocate(layout->piece_height, layout->piece_row_size);
    write_number(layout->row_size);
    for (uint32_t y = 0; y < layout->height; y += layout->piece_height) {
        size_t rows = lesser(layout->piece_height, layout->height - y);
        for (int plane = 0; plane < layout->planes; plane++) {
            size_t offset = 0;
            for (uint32_t x = 0; x < layout->width; x += layout->piece_width) {
                require(offset < layout->row_size / layout->planes);
                read_piece(tiff, piece, layout->piece_height * layout->piece_row_size, x, y, plane);
                for (size_t row = 0; row < rows; row++) {
                    place(layout, band + (row * layout->row_size),
                          piece + (row * layout->piece_row_size), offset, plane);
                }
                offset += layout->piece_row_size;
            }
        }
        write_bytes(band, rows * layout->row_size);
    }
    free(piece);
    free(band);
}

// Only this part of the library undoes the subsampling of YCbCr.
static void decode_as_rgba(TIFF *tiff, const Layout *layout) {
    TIFFRGBAImage image;
    char message[1024];
    if (!TIFFRGBAImageBegin(&image, tiff, true, message)) {
        fail(DAMAGED, "%s.\n", message);
    }
    image.orientation = image.req_orientation = ORIENTATION_TOPLEFT;
    size_t row_size = layout->width * sizeof(uint32_t);
    uint32_t *band = allocate(layout->piece_height, row_size);
    write_number(row_size);
    for (uint32_t y = 0; y < layout->height; y += layout->piece_height) {
        uint32_t rows = lesser(layout->piece_height, layout->height - y);
        image.row_offset = (int)y;
        require(TIFFRGBAImageGet(&image, band, layout->width, rows));
        write_bytes(band, rows * row_size);
    }
    free(band);
}

static void decode(void) {
    File file = {.bytes = read_block()};
    TIFF *tiff = open_file(&file, "rCm");
    require(!setting("directory") || TIFFSetSubDirectory(tiff, (uint32_t)setting("directory")));
    bool is_ycbcr = short_tag(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR;
    if (is_ycbcr && short_tag(tiff, TIFFTAG_COMPRESSION) == COMPRESSION_JPEG &&
        short_tag(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG) {
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
        is_ycbcr = false;
    }
    Layout layout = layout_of(tiff);
    (is_ycbcr ? decode_as_rgba : decode_samples)(tiff, &layout);
}

// Standard input starts with the tags that bear on compression: their count, and pairs of numbers.
static void encode(void) {
    File file = {0};
    TIFF *tiff = open_file(&file, "wl");
    for (uint32_t left = read_number(); left > 0; left--) {
        uint32_t tag = read_number();
        require(TIFFSetField(tiff, tag, read_number()));
    }
    require(TIFFSetField(tiff, TIFFTAG_YCBCRSUBSAMPLING, 1, 1));
    size_t row_size = TIFFScanlineSize(tiff);
    uint8_t *row = allocate(row_size, 1);
    for (uint32_t y = 0; y < long_tag(tiff, TIFFTAG_IMAGELENGTH); y++) {
        read_exactly(row, row_size);
        require(TIFFWriteScanline(tiff, row, y, 0) > 0);
    }
    free(row);
    require(TIFFFlushData(tiff));

    uint32_t size = 0;
    void *tables = NULL;
    if (short_tag(tiff, TIFFTAG_COMPRESSION) == COMPRESSION_JPEG) {
        TIFFGetField(tiff, TIFFTAG_JPEGTABLES, &size, &tables);
    }
    write_block(tables, size);
    for (uint32_t strip = 0; strip < TIFFNumberOfStrips(tiff); strip++) {
        write_block(file.bytes.data + TIFFGetStrileOffset(tiff, strip),
                    TIFFGetStrileByteCount(tiff, strip));
    }
}

int main(int count, char **arguments) {
    (void)count;
    if (strcmp(begin(arguments), "decode") == 0) {
        decode();
    } else {
        encode();
    }
    return finish();
}
