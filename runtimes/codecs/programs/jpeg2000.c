// jpeg2000 decode: a file, as one block, to whether it is YCbCr and then rows of pixels.
// jpeg2000 encode: a block of comment, one of a float for each layer's quality, and rows, to a
// file.
#include "file/file.h"

#include <stdlib.h>
#include <string.h>

#include <openjpeg.h>

enum { MAX_BANDS = 4, MAX_LAYERS = 100 };

static void require(bool has_worked) {
    if (!has_worked) {
        exit(DAMAGED);
    }
}

static OPJ_SIZE_T on_read(void *to, OPJ_SIZE_T wanted, void *file) {
    size_t size = read_file(file, to, wanted);
    return size ? size : (OPJ_SIZE_T)-1;
}

static OPJ_SIZE_T on_write(void *from, OPJ_SIZE_T size, void *file) {
    return write_file(file, from, size);
}

static OPJ_OFF_T on_skip(OPJ_OFF_T distance, void *file) {
    ((File *)file)->position += distance;
    return distance;
}

static OPJ_BOOL on_seek(OPJ_OFF_T position, void *file) {
    ((File *)file)->position = position;
    return true;
}

static opj_stream_t *open_file(File *file, bool is_input) {
    opj_stream_t *stream = opj_stream_default_create(is_input);
    require(stream != NULL);
    opj_stream_set_read_function(stream, on_read);
    opj_stream_set_write_function(stream, on_write);
    opj_stream_set_skip_function(stream, on_skip);
    opj_stream_set_seek_function(stream, on_seek);
    opj_stream_set_user_data(stream, file, NULL);
    opj_stream_set_user_data_length(stream, file->bytes.size);
    return stream;
}

static OPJ_CODEC_FORMAT container(void) {
    return setting("boxed") ? OPJ_CODEC_JP2 : OPJ_CODEC_J2K;
}

// Unsigned, and scaled to `bits`.
static uint32_t sample_at(const opj_image_comp_t *band, uint32_t x, uint32_t y, uint32_t bits) {
    x = x / band->dx < band->w ? x / band->dx : band->w - 1;
    y = y / band->dy < band->h ? y / band->dy : band->h - 1;
    uint32_t value = band->data[(y * band->w) + x] + (band->sgnd << (band->prec - 1));
    if (band->prec <= bits) {
        return value << (bits - band->prec);
    }
    uint32_t rounded = ((value >> (band->prec - bits - 1)) + 1) >> 1;
    return rounded >> bits ? rounded - 1 : rounded;
}

static void write_rows(const opj_image_t *image) {
    uint32_t width = setting("width");
    uint32_t height = setting("height");
    uint32_t bands = setting("bands");
    uint32_t bits = setting("bits");
    uint8_t *row = allocate(width, bands * bits / 8);
    for (uint32_t y = 0; y < height; y++) {
        uint8_t *end = row;
        for (uint32_t x = 0; x < width; x++) {
            for (uint32_t band = 0; band < bands; band++) {
                uint32_t value = sample_at(&image->comps[band], x, y, bits);
                *end++ = value;
                if (bits > 8) {
                    *end++ = value >> 8;
                }
            }
        }
        write_bytes(row, end - row);
    }
    free(row);
}

static void decode(void) {
    File file = {.bytes = read_block()};
    opj_stream_t *stream = open_file(&file, true);
    opj_dparameters_t options;
    opj_set_default_decoder_parameters(&options);
    options.cp_reduce = setting("reduce");
    options.cp_layer = setting("layers");
    // The caller applies a palette itself.
    options.flags |= OPJ_DPARAMETERS_IGNORE_PCLR_CMAP_CDEF_FLAG;
    opj_codec_t *codec = opj_create_decompress(container());
    opj_image_t *image = NULL;
    require(opj_setup_decoder(codec, &options) && opj_read_header(stream, codec, &image));
    // Before any memory is taken for a size that the caller has not checked.
    require((image->x1 - image->x0) >> options.cp_reduce <= (uint32_t)setting("width"));
    require((image->y1 - image->y0) >> options.cp_reduce <= (uint32_t)setting("height"));
    require(image->numcomps >= (uint32_t)setting("bands") && image->numcomps <= MAX_BANDS);
    OPJ_COLOR_SPACE space = image->color_space;
    require(opj_decode(codec, stream, image) && opj_end_decompress(codec, stream));
    for (const opj_image_comp_t *band = image->comps; band < image->comps + image->numcomps;
         band++) {
        require(band->data && band->w && band->h);
        // Only a picture in colour may be subsampled.
        require(image->numcomps >= 3 || band->dx * band->dy == 1);
    }
    bool is_subsampled = image->numcomps >= 3 && image->comps[0].dx * image->comps[0].dy == 1 &&
                         image->comps[1].dx * image->comps[1].dy > 1;
    write_number(space == OPJ_CLRSPC_SYCC || (space <= OPJ_CLRSPC_UNSPECIFIED && is_subsampled));
    write_rows(image);
}

static void configure(opj_cparameters_t *options) {
    opj_set_default_encoder_parameters(options);
    Bytes comment = read_block();
    options->cp_comment = comment.size ? strndup((char *)comment.data, comment.size) : NULL;
    Bytes layers = read_block();
    options->tcp_numlayers = (int)(layers.size / sizeof(float));
    require(options->tcp_numlayers <= MAX_LAYERS);
    options->cp_fixed_quality = setting("decibels");
    options->cp_disto_alloc = !options->cp_fixed_quality;
    memcpy(options->cp_fixed_quality ? options->tcp_distoratio : options->tcp_rates, layers.data,
           layers.size);
    options->numresolution = setting("resolutions");
    options->irreversible = setting("irreversible");
    options->prog_order = setting("progression");
    options->tcp_mct = (char)setting("mct");
    options->cblockw_init = setting("block_width");
    options->cblockh_init = setting("block_height");
    options->cp_tdx = setting("tile_width");
    options->cp_tdy = setting("tile_height");
    options->tile_size_on = options->cp_tdx && options->cp_tdy;
}

static opj_image_t *read_image(void) {
    opj_image_cmptparm_t shape = {
        .dx = 1, .dy = 1, .w = setting("width"), .h = setting("height"), .prec = setting("bits")};
    opj_image_cmptparm_t shapes[MAX_BANDS] = {shape, shape, shape, shape};
    int bands = setting("bands");
    opj_image_t *image = opj_image_create(bands, shapes, setting("space"));
    if (!image) {
        fail(NO_MEMORY, "out of memory");
    }
    image->x1 = shape.w;
    image->y1 = shape.h;
    image->comps[bands - 1].alpha = setting("alpha");
    size_t sample_size = shape.prec / 8;
    uint8_t *row = allocate(shape.w, bands * sample_size);
    for (size_t y = 0; y < shape.h; y++) {
        read_exactly(row, shape.w * bands * sample_size);
        const uint8_t *from = row;
        for (size_t x = 0; x < shape.w; x++) {
            for (int band = 0; band < bands; band++, from += sample_size) {
                image->comps[band].data[(y * shape.w) + x] =
                    from[0] | (sample_size > 1 ? from[1] << 8 : 0);
            }
        }
    }
    free(row);
    return image;
}

static void encode(void) {
    opj_cparameters_t options;
    configure(&options);
    opj_image_t *image = read_image();
    File file = {0};
    opj_stream_t *stream = open_file(&file, false);
    opj_codec_t *codec = opj_create_compress(container());
    require(opj_setup_encoder(codec, &options, image) && opj_start_compress(codec, image, stream) &&
            opj_encode(codec, stream) && opj_end_compress(codec, stream));
    write_bytes(file.bytes.data, file.bytes.size);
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
