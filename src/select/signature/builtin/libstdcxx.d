/* GCC's C++ library. `type_info` is the address of the exception's std::type_info. */
provider libstdcxx {
	probe throw(void *exception, void *type_info);
	probe rethrow(void *exception, void *type_info);
	probe catch(void *exception, void *type_info);
};
