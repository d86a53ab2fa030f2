/* Loads a weights file once, and names the class of each image from four threads.
 *   cc predict.c $(pkg-config --cflags --libs nnlua) -o predict
 *   ./predict best.safetensors *.jpg */
#include <nnlua.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4 };

static nnlua_model *model;
static char **paths;
static int count;
static atomic_int next, failures;

/* A server would have these bytes from a request. */
static void *read_file(const char *path, size_t *bytes) {
  FILE *file = fopen(path, "rb");
  if (!file) return NULL;
  long size = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
  void *content = size >= 0 && fseek(file, 0, SEEK_SET) == 0 ? malloc(size + 1UL) : NULL;
  if (content) *bytes = fread(content, 1, size, file);
  fclose(file);
  return content;
}

static void *classify_images(void *unused) {
  for (int i; (i = next++) < count;) {
    nnlua_error err = {"cannot read it"};
    nnlua_guess best;
    size_t bytes;
    void *jpeg = read_file(paths[i], &bytes);
    if (jpeg && nnlua_classify(model, jpeg, bytes, &best, 1, &err) == 1) {
      printf("%s\t%s\t%.6f\n", paths[i], best.name, best.probability);
    } else {
      fprintf(stderr, "%s: %s\n", paths[i], err.text);
      failures++;
    }
    free(jpeg);
  }
  return unused;
}

int main(int argc, char **argv) {
  nnlua_error err = {"usage: predict WEIGHTS IMAGE..."};
  model = argc > 2 ? nnlua_model_load(argv[1], NULL, &err) : NULL;
  if (!model) {
    fprintf(stderr, "%s\n", err.text);
    return EXIT_FAILURE;
  }
  paths = argv + 2;
  count = argc - 2;
  nnlua_set_threads(1); /* the threads below keep the cores busy */

  pthread_t threads[THREADS];
  int started = 0;
  while (started < THREADS && pthread_create(&threads[started], NULL, classify_images, NULL) == 0) started++;
  for (int i = 0; i < started; i++) pthread_join(threads[i], NULL);
  nnlua_model_free(model);
  return started > 0 && failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
