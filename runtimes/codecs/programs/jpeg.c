// jpeg decode: a file, as one block, to rows of pixels. Those before a fault are still written.
// jpeg encode: a block of quantization tables, and then rows of pixels, to a file.
#include "codec.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jerror.h>
#include <jpeglib.h>

enum { DEFAULT = -1, UNSCALED_QUALITY = 50 };
enum { WHOLE_FILE, ONLY_TABLES, ONLY_IMAGE };

static void stop(j_common_ptr codec) {
    char message[JMSG_LENGTH_MAX];
    codec->err->format_message(codec, message);
    fail(codec->err->msg_code == JERR_OUT_OF_MEMORY ? NO_MEMORY : DAMAGED, "%s", message);
}

static void ignore_warning(j_common_ptr codec) {
    (void)codec;
}

static struct jpeg_error_mgr *errors(void) {
    static struct jpeg_error_mgr manager;
    jpeg_std_error(&manager);
    manager.error_exit = stop;
    manager.output_message = ignore_warning;
    return &manager;
}

static J_COLOR_SPACE color_space(const char *setting_name) {
    static const char *const names[] = {
        [JCS_GRAYSCALE] = "L", [JCS_RGB] = "RGB",     [JCS_YCbCr] = "YCbCr",
        [JCS_CMYK] = "CMYK",   [JCS_YCCK] = "YCbCrK",
    };
    for (J_COLOR_SPACE space = JCS_GRAYSCALE; space <= JCS_YCCK; space++) {
        if (strcmp(names[space], text_setting(setting_name)) == 0) {
            return space;
        }
    }
    return JCS_UNKNOWN;
}

// The library's own answer is to make up the rest of the picture.
static boolean suspend(j_decompress_ptr decoder) {
    (void)decoder;
    return FALSE;
}

static void skip(j_decompress_ptr decoder, long count) {
    struct jpeg_source_mgr *source = decoder->src;
    size_t step = (size_t)count < source->bytes_in_buffer ? (size_t)count : source->bytes_in_buffer;
    source->next_input_byte += step;
    source->bytes_in_buffer -= step;
}

static void require_data(j_decompress_ptr decoder, bool had_enough) {
    if (!had_enough) {
        fail(CUT_SHORT, "%u bytes not processed", (unsigned)decoder->src->bytes_in_buffer);
    }
}

static void read_header(j_decompress_ptr decoder) {
    int found;
    do {
        found = jpeg_read_header(decoder, FALSE);
    } while (found == JPEG_HEADER_TABLES_ONLY);
    require_data(decoder, found != JPEG_SUSPENDED);
    if (decoder->data_precision != 8) {
        fail(DAMAGED, "its samples have %d bits", decoder->data_precision);
    }
}

static void decode(void) {
    Bytes file = read_block();
    struct jpeg_decompress_struct decoder = {.err = errors()};
    jpeg_create_decompress(&decoder);
    jpeg_mem_src(&decoder, file.data, file.size);
    decoder.src->fill_input_buffer = suspend;
    decoder.src->skip_input_data = skip;
    read_header(&decoder);

    decoder.out_color_space = color_space("to");
    if (color_space("from") != JCS_UNKNOWN || decoder.out_color_space == JCS_UNKNOWN) {
        decoder.jpeg_color_space = color_space("from");
    }
    decoder.scale_denom = setting("scale");
    if (setting("draft")) {
        decoder.do_fancy_upsampling = FALSE;
        decoder.dct_method = JDCT_FASTEST;
    }
    // Before any memory is taken for a size that the caller has not checked.
    jpeg_calc_output_dimensions(&decoder);
    if (decoder.output_width != (JDIMENSION)setting("width") ||
        decoder.output_height < (JDIMENSION)setting("height")) {
        fail(DAMAGED, "its headers disagree about its size");
    }
    require_data(&decoder, jpeg_start_decompress(&decoder));

    size_t row_size = (size_t)decoder.output_width * decoder.output_components;
    JSAMPROW row = allocate(row_size, 1);
    for (int left = setting("height"); left > 0; left--) {
        require_data(&decoder, jpeg_read_scanlines(&decoder, &row, 1));
        write_bytes(row, row_size);
    }
    jpeg_finish_decompress(&decoder);
    free(row);
}

// The last table serves all the remaining components.
static void set_tables(j_compress_ptr encoder, Bytes tables, int quality) {
    const unsigned *values = (const unsigned *)tables.data;
    int last = (int)(tables.size / (DCTSIZE2 * sizeof *values)) - 1;
    int scale = jpeg_quality_scaling(quality == DEFAULT ? UNSCALED_QUALITY : quality);
    for (int slot = 0; slot <= last || slot <= 1; slot++) {
        const unsigned *table = values + (ptrdiff_t)DCTSIZE2 * (slot < last ? slot : last);
        jpeg_add_quant_table(encoder, slot, table, scale, quality != DEFAULT);
    }
    for (int component = 0; component < encoder->num_components; component++) {
        encoder->comp_info[component].quant_tbl_no = component < last ? component : last;
    }
}

static void configure(j_compress_ptr encoder, Bytes tables) {
    jpeg_set_defaults(encoder);
    if (setting("keep_rgb")) {
        jpeg_set_colorspace(encoder, JCS_RGB);
    }
    if (tables.size) {
        set_tables(encoder, tables, setting("quality"));
    } else if (setting("quality") != DEFAULT) {
        jpeg_set_quality(encoder, setting("quality"), TRUE);
    }
    // 4:4:4, 4:2:2 or 4:2:0.
    int subsampling = setting("subsampling");
    if (subsampling >= 0 && subsampling <= 2) {
        encoder->comp_info[0].h_samp_factor = subsampling >= 1 ? 2 : 1;
        encoder->comp_info[0].v_samp_factor = subsampling == 2 ? 2 : 1;
    }
    if (setting("progressive")) {
        jpeg_simple_progression(encoder);
    }
    encoder->smoothing_factor = setting("smooth");
    encoder->optimize_coding = setting("optimize") != 0;
    encoder->restart_interval = setting("restart_blocks");
    encoder->restart_in_rows = setting("restart_rows");
    if (setting("x_dpi") > 0 && setting("y_dpi") > 0) {
        encoder->write_JFIF_header = TRUE;
        encoder->density_unit = 1;
        encoder->X_density = setting("x_dpi");
        encoder->Y_density = setting("y_dpi");
    }
}

static void compress_rows(j_compress_ptr encoder, bool with_tables) {
    jpeg_suppress_tables(encoder, !with_tables);
    jpeg_start_compress(encoder, with_tables);
    size_t row_size = (size_t)encoder->image_width * encoder->input_components;
    JSAMPROW row = allocate(row_size, 1);
    while (encoder->next_scanline < encoder->image_height) {
        read_exactly(row, row_size);
        jpeg_write_scanlines(encoder, &row, 1);
    }
    jpeg_finish_compress(encoder);
    free(row);
}

static void encode(void) {
    struct jpeg_compress_struct encoder = {.err = errors()};
    jpeg_create_compress(&encoder);
    // Kept until the end, since the caller does not read while it writes.
    unsigned char *file = NULL;
    unsigned long size = 0;
    jpeg_mem_dest(&encoder, &file, &size);
    encoder.image_width = setting("width");
    encoder.image_height = setting("height");
    encoder.input_components = setting("components");
    encoder.in_color_space = color_space("from");
    configure(&encoder, read_block());
    if (setting("stream") == ONLY_TABLES) {
        jpeg_write_tables(&encoder);
    } else {
        compress_rows(&encoder, setting("stream") != ONLY_IMAGE);
    }
    write_bytes(file, size);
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
