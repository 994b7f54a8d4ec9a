//===- Base.td - The dialect and what its ops share --------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_BASE_TD
#define AUTODIFF_IR_BASE_TD

include "autodiff/IR/Interfaces.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Autodiff_Dialect : Dialect {
  let name = "autodiff";
  let cppNamespace = "::mlir::autodiff";
  let summary = "Tensor ops that have derivatives, and requests for them";
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::tensor::TensorDialect"];
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
  private:
    void addComplexOps();
    void addElementwiseOps();
    void addFactorizationOps();
    void addFourierOps();
    void addGradientOps();
    void addLinearAlgebraOps();
    void addNetworkOps();
    void addRandomOps();
    void addReductionOps();
    void addSequenceOps();
    void addShapeOps();
    void addSparseOps();
    void addSparsityOps();
    void addSpecialOps();
    void addSpectralOps();
    void addStatisticsOps();
    void addWindowOps();

  public:
  }];
}

//===----------------------------------------------------------------------===//
// Operands and attributes
//===----------------------------------------------------------------------===//

// An operand or attribute. `kind` names an ArgumentKind, which decides its
// syntax. An op's builder takes it as `type`.
class Autodiff_Argument<string kind, string type, string default = ""> {
  string argumentKind = kind;
  bit required = !empty(default);
  CArg builderParameter = CArg<type, default>;
}

// Type inference checks operands, since it can say what to do about a bad one.
class Autodiff_Operand<string summary, string kind = "Operand">
    : Type<CPred<"true">, summary>, Autodiff_Argument<kind, "::mlir::Value">;
def Autodiff_Value : Autodiff_Operand<"tensor or scalar">;
def Autodiff_Tensor : Autodiff_Operand<"tensor">;
def Autodiff_Indices : Autodiff_Operand<"tensor of i32 or i64">;
def Autodiff_Shape : Autodiff_Operand<"shape", "Extents">;
def Autodiff_Count : Autodiff_Operand<"index", "Extents">;
def Autodiff_Tensors : Variadic<Autodiff_Tensor>,
                       Autodiff_Argument<"Operands", "::mlir::ValueRange">;
def Autodiff_Values : Variadic<Autodiff_Value>,
                      Autodiff_Argument<"Operands", "::mlir::ValueRange">;

def Autodiff_OptionalValue
    : Optional<Autodiff_Value>,
      Autodiff_Argument<"OptionalOperand", "::mlir::Value", "nullptr">;

def Autodiff_I64
    : TypedSignlessIntegerAttrBase<I64, "int64_t", "64-bit integer">,
      Autodiff_Argument<"Integer", "int64_t"> {
  let convertFromStorage = "$_self.getInt()";
}
class Autodiff_I64Or<string default>
    : DefaultValuedOptionalAttr<Autodiff_I64, default>,
      Autodiff_Argument<"Integer", "int64_t", default>;
def Autodiff_OptionalI64
    : OptionalAttr<Autodiff_I64>,
      Autodiff_Argument<"Integer", "::std::optional<int64_t>", "::std::nullopt">;

def Autodiff_I64s : ConfinedAttr<DenseI64ArrayAttr, []>,
                    Autodiff_Argument<"Integers", "::llvm::ArrayRef<int64_t>">;
def Autodiff_OptionalI64s
    : OptionalAttr<DenseI64ArrayAttr>,
      Autodiff_Argument<"Integers", "::std::optional<::llvm::ArrayRef<int64_t>>",
                        "::std::nullopt">;

def Autodiff_OptionalF64
    : OptionalAttr<F64Attr>,
      Autodiff_Argument<"Float", "::std::optional<double>", "::std::nullopt">;
def Autodiff_F64 : TypedAttrBase<F64, "FloatAttr", F64Attr.predicate, "64-bit float">,
                   Autodiff_Argument<"Float", "double"> {
  let returnType = "double";
  let convertFromStorage = "$_self.getValueAsDouble()";
  let constBuilderCall = "$_builder.getF64FloatAttr($0)";
}
class Autodiff_F64Or<string default>
    : DefaultValuedOptionalAttr<Autodiff_F64, default>,
      Autodiff_Argument<"Float", "double", default>;
// A flag that is on unless it is written `= false`.
def Autodiff_Switch : DefaultValuedOptionalAttr<BoolAttr, "true">,
                      Autodiff_Argument<"Switch", "::mlir::autodiff::Switch", "true">;
def Autodiff_OptionalTable
    : OptionalAttr<I64ElementsAttr>,
      Autodiff_Argument<"Table", "::mlir::DenseIntElementsAttr", "nullptr">;
def Autodiff_Flag : DefaultValuedOptionalAttr<BoolAttr, "false">,
                    Autodiff_Argument<"Flag", "bool", "false">;
def Autodiff_String : ConfinedAttr<StrAttr, []>,
                      Autodiff_Argument<"String", "::llvm::StringRef">;
def Autodiff_OptionalString
    : OptionalAttr<StrAttr>,
      Autodiff_Argument<"String", "::std::optional<::llvm::StringRef>", "::std::nullopt">;
def Autodiff_Symbol : ConfinedAttr<FlatSymbolRefAttr, []>,
                      Autodiff_Argument<"Symbol", "::mlir::FlatSymbolRefAttr">;
def Autodiff_OptionalSymbol
    : OptionalAttr<FlatSymbolRefAttr>,
      Autodiff_Argument<"Symbol", "::mlir::FlatSymbolRefAttr", "nullptr">;

//===----------------------------------------------------------------------===//
// Base classes
//===----------------------------------------------------------------------===//

// C++ text that follows from an op's `arguments`.
class Autodiff_Signature<dag arguments> {
  defvar positions = !range(!size(arguments));
  defvar names = !foreach(i, positions, !getdagname(arguments, i));
  defvar all = !foreach(i, positions, !getdagarg<Autodiff_Argument>(arguments, i));

  dag parameters = !dag(ins, !foreach(one, all, one.builderParameter), names);
  code addArguments = !interleave(!foreach(name, names,
      "detail::addArgument($_state, \"" # name # "\", " # name # ");\n"), "");
  code table = "{" # !interleave(!foreach(i, positions,
      "{\"" # names[i] # "\", ArgumentKind::" # all[i].argumentKind # ", "
      # all[i].required # "}"), ", ") # "}";
}

// An op on values. It states its `arguments` and defines
//
//   static LogicalResult infer(Inference &inference, Adaptor op);
//
// its shape function. Its verifier, its run-time checks, its syntax and its
// builder, which takes the arguments in order, follow from those two. While an
// operand is unranked, the op waits unchecked for `refineRanks`.
class Autodiff_Op<string mnemonic, list<Trait> traits = [],
                  Trait effects = NoMemoryEffect>
    : Op<Autodiff_Dialect, mnemonic, traits # [
        effects, DeclareOpInterfaceMethods<ConditionallySpeculatable>,
        DeclareOpInterfaceMethods<InferTypeOpInterface, ["refineReturnTypes"]>,
        DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface, ["reifyResultShapes"]>,
        ShapeFunctionOpInterface]> {
  // For the op reference: the set of `Elements` that the op computes on, what
  // `summary` leaves out, and the gradient, in terms of the operands, the result
  // `out` and its cotangent `dout`.
  string elementTypes = "Any";
  string details = "";
  string gradient = "None.";
  let description = details # "\n\nGradient: " # gradient;

  // Whether the result's element type is a choice, which the builder takes last.
  bit takesElementType = 0;
  // Likewise for the whole type of the first result, which must be written.
  bit takesResultType = 0;

  code declarations = "";
  code definitions = "";

  let results = (outs Autodiff_Tensor:$result);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;

  defvar signature = Autodiff_Signature<arguments>;
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<
      !con(signature.parameters,
           !if(!or(takesElementType, takesResultType), (ins "::mlir::Type":$type), (ins))),
      signature.addArguments # "detail::addResults<" # !substr(NAME, !size("Autodiff_"))
      # ">($_state, " # !size(results) #
      !if(!or(takesElementType, takesResultType), ", type", "") # ");">];

  let extraClassDeclaration = [{
    static constexpr bool kTakesElementType = }] # takesElementType # [{;
    static ::llvm::LogicalResult infer(Inference &inference, Adaptor op);
  }] # declarations;
  let extraClassDefinition = [{
    LogicalResult $cppClass::inferReturnTypes(
        MLIRContext *context, std::optional<Location> loc, ValueRange operands,
        DictionaryAttr attributes, OpaqueProperties properties,
        RegionRange regions, SmallVectorImpl<Type> &types) {
      types.clear();
      return refineReturnTypes(context, loc, operands, attributes, properties,
                               regions, types);
    }
    LogicalResult $cppClass::refineReturnTypes(
        MLIRContext *, std::optional<Location> loc, ValueRange operands,
        DictionaryAttr attributes, OpaqueProperties properties, RegionRange,
        SmallVectorImpl<Type> &types) {
      if (!types.empty() && lacksRank(operands.getTypes()))
        return success();
      Inference inference(loc, getOperationName(), types);
      return success(
          succeeded(infer(inference, {operands, attributes, properties})) &&
          succeeded(inference.refine(types)));
    }
    LogicalResult $cppClass::reifyResultShapes(
        OpBuilder &builder, ReifiedRankedShapedTypeDims &shapes) {
      return detail::reifyResultShapes(*this, builder, shapes);
    }
    LogicalResult $cppClass::verify() { return detail::verifyAttributes(*this); }
    Speculation::Speculatability $cppClass::getSpeculatability() {
      return detail::getSpeculatability(*this);
    }
    ParseResult $cppClass::parse(OpAsmParser &parser, OperationState &state) {
      return detail::parse<$cppClass>(parser, state, }] # signature.table # [{);
    }
    void $cppClass::print(OpAsmPrinter &printer) {
      detail::print(printer, *this, detail::inferFromState<$cppClass>,
                    kTakesElementType, }] # signature.table # [{);
    }
  }] # definitions;
}

def BroadcastingElementwise : NativeOpTrait<"BroadcastingElementwise"> {
  let cppNamespace = "::mlir::autodiff";
}

// The op has no lowering of its own, but a decomposition into other ops. That
// gives its gradient too, unless it has a rule.
def Composite : NativeOpTrait<"Composite"> {
  let cppNamespace = "::mlir::autodiff";
}

// See Dialect.h for these two.
def LeadingBatchAxes : NativeOpTrait<"LeadingBatchAxes"> {
  let cppNamespace = "::mlir::autodiff";
}
def BroadcastingMatrices : NativeOpTrait<"BroadcastingMatrices"> {
  let cppNamespace = "::mlir::autodiff";
}

// An elementwise op whose operands have one element type, out of the set
// `elements`. `yields` relates the result's element type to that one. Both name
// enumerators of Inference.h. An op without `elements` defines its own `infer`.
class Autodiff_ElementwiseOp<string mnemonic, list<string> operandNames,
                             string elements, string text,
                             string derivative = "None.",
                             list<Trait> traits = []>
    : Autodiff_Op<mnemonic, traits # [BroadcastingElementwise]> {
  let elementTypes = !if(!empty(elements), "Any", elements);
  string yields = "Same";
  dag attributes = (ins);

  let summary = text;
  let gradient = derivative;
  let arguments = !con(
      !dag(ins, !listsplat(Autodiff_Value, !size(operandNames)), operandNames),
      attributes);
  let results = (outs Autodiff_Value:$result);
  let definitions = !if(!empty(elements), "", [{
    LogicalResult $cppClass::infer(Inference &inference, Adaptor op) {
      return inference.elementwise(op.getOperands(), Elements::}] # elements #
          ", Yields::" # yields # [{);
    }
  }]);
}

class Autodiff_UnaryOp<string mnemonic, string elements, string text,
                       string derivative = "None.", list<Trait> traits = []>
    : Autodiff_ElementwiseOp<mnemonic, ["x"], elements, text, derivative, traits>;

class Autodiff_BinaryOp<string mnemonic, string elements, string text,
                        string derivative = "None.", list<Trait> traits = []>
    : Autodiff_ElementwiseOp<mnemonic, ["x", "y"], elements, text, derivative,
                             traits>;

#endif // AUTODIFF_IR_BASE_TD
