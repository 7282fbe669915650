// webp describe: a file, as one block, to six numbers and a block for each kind of metadata.
// webp decode: a file to frames, each its end time and then its RGBA pixels.
// webp encode: RGBA pixels, and then the blocks of metadata, to a file.
// webp animate: the same, with each frame after a 1 and its start time, and then a 0 and the end.
#include "codec.h"

#include <stdlib.h>
#include <string.h>

#include <webp/decode.h>
#include <webp/demux.h>
#include <webp/encode.h>
#include <webp/mux.h>

enum { PIXEL_SIZE = 4 };

static const char *const METADATA[] = {"ICCP", "EXIF", "XMP ", NULL};

static WebPData read_data(void) {
    Bytes block = read_block();
    return (WebPData){block.data, block.size};
}

static void describe(void) {
    WebPData file = read_data();
    WebPBitstreamFeatures features;
    bool is_sound = WebPGetFeatures(file.bytes, file.size, &features) == VP8_STATUS_OK;
    WebPDemuxer *parts = is_sound ? WebPDemux(&file) : NULL;
    if (!parts) {
        fail(DAMAGED, "could not create decoder object");
    }
    write_number(WebPDemuxGetI(parts, WEBP_FF_CANVAS_WIDTH));
    write_number(WebPDemuxGetI(parts, WEBP_FF_CANVAS_HEIGHT));
    write_number(WebPDemuxGetI(parts, WEBP_FF_LOOP_COUNT));
    write_number(WebPDemuxGetI(parts, WEBP_FF_BACKGROUND_COLOR));
    write_number(WebPDemuxGetI(parts, WEBP_FF_FRAME_COUNT));
    write_number(features.has_alpha);
    for (const char *const *name = METADATA; *name; name++) {
        WebPChunkIterator found = {0};
        WebPDemuxGetChunk(parts, *name, 1, &found);
        write_block(found.chunk.bytes, found.chunk.size);
    }
}

static void decode(void) {
    WebPData file = read_data();
    WebPAnimDecoder *decoder = WebPAnimDecoderNew(&file, NULL);
    WebPAnimInfo canvas;
    // The file has been described, so it is not what is at fault.
    if (!decoder || !WebPAnimDecoderGetInfo(decoder, &canvas)) {
        fail(NO_MEMORY, "out of memory");
    }
    int first = setting("first");
    for (int frame = 0; frame < first + setting("count"); frame++) {
        uint8_t *pixels;
        int end_time;
        if (!WebPAnimDecoderGetNext(decoder, &pixels, &end_time)) {
            fail(DAMAGED, "failed to read next frame");
        }
        if (frame >= first) {
            write_number(end_time);
            write_bytes(pixels, (size_t)canvas.canvas_width * canvas.canvas_height * PIXEL_SIZE);
        }
    }
}

static WebPConfig configuration(void) {
    WebPConfig config;
    bool is_ready = WebPConfigInit(&config);
    config.lossless = setting("lossless");
    config.quality = strtof(text_setting("quality"), NULL);
    config.alpha_quality = setting("alpha_quality");
    config.method = setting("method");
    config.exact = setting("exact");
    if (!is_ready || !WebPValidateConfig(&config)) {
        fail(BAD_SETTING, "invalid configuration");
    }
    return config;
}

static WebPPicture blank_picture(void) {
    WebPPicture picture;
    bool is_ready = WebPPictureInit(&picture);
    picture.use_argb = true;
    picture.width = setting("width");
    picture.height = setting("height");
    if (!is_ready || !WebPPictureAlloc(&picture)) {
        fail(NO_MEMORY, "can't allocate picture frame");
    }
    return picture;
}

static void read_pixels(WebPPicture *picture) {
    for (ptrdiff_t y = 0; y < picture->height; y++) {
        uint32_t *row = picture->argb + (y * picture->argb_stride);
        read_exactly(row, picture->width * sizeof *row);
        for (int x = 0; x < picture->width; x++) {
            row[x] = (row[x] & 0xff00ff00) | (row[x] >> 16 & 0xff) | (row[x] & 0xff) << 16;
        }
    }
}

static void require_mux(WebPMuxError outcome) {
    if (outcome != WEBP_MUX_OK) {
        fail(outcome == WEBP_MUX_MEMORY_ERROR ? NO_MEMORY : DAMAGED,
             "could not assemble chunks: error %d", outcome);
    }
}

static void write_with_metadata(WebPData file) {
    WebPMux *parts = NULL;
    for (const char *const *name = METADATA; *name; name++) {
        WebPData chunk = read_data();
        if (chunk.size) {
            parts = parts ? parts : WebPMuxCreate(&file, false);
            require_mux(WebPMuxSetChunk(parts, *name, &chunk, false));
        }
    }
    if (parts) {
        require_mux(WebPMuxAssemble(parts, &file));
    }
    write_bytes(file.bytes, file.size);
}

static void encode(void) {
    WebPConfig config = configuration();
    WebPPicture picture = blank_picture();
    read_pixels(&picture);
    WebPMemoryWriter file;
    WebPMemoryWriterInit(&file);
    picture.writer = WebPMemoryWrite;
    picture.custom_ptr = &file;
    if (!WebPEncode(&config, &picture)) {
        WebPEncodingError error = picture.error_code;
        fail(error <= VP8_ENC_ERROR_BITSTREAM_OUT_OF_MEMORY ? NO_MEMORY : BAD_SETTING,
             "encoding error %d%s", error,
             error == VP8_ENC_ERROR_BAD_DIMENSION
                 ? ": Image size exceeds WebP limit of 16383 pixels"
                 : "");
    }
    write_with_metadata((WebPData){file.mem, file.size});
}

static void animate(void) {
    WebPConfig config = configuration();
    WebPAnimEncoderOptions options;
    bool is_sound = WebPAnimEncoderOptionsInit(&options);
    options.anim_params.bgcolor = setting("background");
    options.anim_params.loop_count = setting("loop");
    options.minimize_size = setting("minimize_size");
    options.kmin = setting("kmin");
    options.kmax = setting("kmax");
    options.allow_mixed = setting("allow_mixed");
    WebPPicture picture = blank_picture();
    WebPAnimEncoder *encoder = WebPAnimEncoderNew(picture.width, picture.height, &options);
    if (!is_sound || !encoder) {
        fail(NO_MEMORY, "could not create encoder object");
    }
    while (is_sound && read_number()) {
        int start_time = (int)read_number();
        read_pixels(&picture);
        is_sound = WebPAnimEncoderAdd(encoder, &picture, start_time, &config);
    }
    WebPData file;
    if (!is_sound || !WebPAnimEncoderAdd(encoder, NULL, (int)read_number(), NULL) ||
        !WebPAnimEncoderAssemble(encoder, &file)) {
        fail(DAMAGED, "%s", WebPAnimEncoderGetError(encoder));
    }
    write_with_metadata(file);
}

int main(int count, char **arguments) {
    (void)count;
    const char *job = begin(arguments);
    if (strcmp(job, "describe") == 0) {
        describe();
    } else if (strcmp(job, "decode") == 0) {
        decode();
    } else if (strcmp(job, "encode") == 0) {
        encode();
    } else {
        animate();
    }
    return finish();
}
