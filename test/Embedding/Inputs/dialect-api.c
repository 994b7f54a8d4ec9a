#include "autodiff-c/Dialect.h"

#include <stdio.h>

static MlirStringRef text(const char *string) {
  return mlirStringRefCreateFromCString(string);
}

static void ignore(MlirStringRef message, void *userData) {}

int main(void) {
  MlirContext context = mlirContextCreate();
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__autodiff__(), context);
  MlirType item = mlirTypeParseGet(context, text("tensor<3xf32>"));
  MlirType list = mlirAutodiffSequenceTypeGet(item);
  mlirTypeDump(list);
  fprintf(stderr, "sequence: %d %d, item: %d\n",
          mlirTypeIsAAutodiffSequence(list), mlirTypeIsAAutodiffSequence(item),
          mlirTypeEqual(mlirAutodiffSequenceTypeGetItemType(list), item));
  MlirType nested = mlirAutodiffSequenceTypeGet(list);

  mlirRegisterAutodiffPasses();
  MlirPassManager manager = mlirPassManagerCreate(context);
  MlirLogicalResult parsed =
      mlirParsePassPipeline(mlirPassManagerGetAsOpPassManager(manager),
                            text("builtin.module(autodiff-to-cpu)"), ignore, 0);
  fprintf(stderr, "null: %d, pipeline: %d\n", mlirTypeIsNull(nested),
          mlirLogicalResultIsSuccess(parsed));
  mlirPassManagerDestroy(manager);
  mlirContextDestroy(context);
}
