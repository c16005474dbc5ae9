/* GCC's C++ library. `type_info` is the address of the exception's std::type_info. */
provider libstdcxx {
	probe throw(void *exception, void *type_info);
	probe rethrow(void *exception, void *type_info);
	probe catch(void *exception, void *type_info);
};

#pragma sdt preset libstdcxx "exceptions, with their types"
/* Nearly every large program maps this library, and most throw nothing worth seeing. */
#pragma sdt fallback
#pragma sdt record libstdcxx:*

/* A type_info starts with its virtual table and its mangled name, such as "St13runtime_error". */
#pragma sdt arguments libstdcxx:*(type=*(arg1+8):typename) if __LP64__
#pragma sdt arguments libstdcxx:*(type=*(arg1+4):typename) if __ILP32__
/* A handler for a base class may get another address than was thrown, but the same type. */
#pragma sdt pair libstdcxx:exception begin=throw,rethrow end=catch identity=type_info key=type
