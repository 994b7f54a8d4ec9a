# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""JAX's primitives that are not imported, and why."""

from .importer import REFUSALS

REASONS = {
    "it has a side effect; call it outside, on a value that the function returns": """
        after_all check create_token dce_sink debug_callback debug_print inspect_sharding
        io_callback
    """,
    "mutable references are not supported; carry the array as a value": """
        accum_grad_in_ref addupdate box_get box_set empty_ref free_ref freeze get log_extend
        log_read new_box new_log new_ref pin run_state swap unpin
    """,
    "it communicates along a named axis; apply `from_jax.jit` to the code between such calls": """
        all_gather all_gather_done all_gather_invariant all_gather_reduced all_gather_reduced_start
        all_gather_start all_to_all all_to_all_done all_to_all_start axis_index core_map
        custom_partitioning pbroadcast pbroadcast_done pbroadcast_start pmax pmin ppermute
        ppermute_done ppermute_start precv preduced psend psum psum_done psum_invariant
        psum_invariant_start psum_start pvary ragged_all_to_all reduce_scatter reduce_scatter_done
        reduce_scatter_start reduced_vary_cast_p shard_map unreduced_psum unreduced_psum_start
        unreduced_reduce_scatter unreduced_reduce_scatter_start vary_unreduced_cast_p
    """,
    "it calls code that only XLA can run": """
        call_exported coo_spmm coo_spmv csr_spmm csr_spmv cudnn_fusion dot_product_attention_bwd
        dot_product_attention_bwd_wrapper dot_product_attention_fp8_bwd
        dot_product_attention_fp8_bwd_wrapper dot_product_attention_fp8_fwd
        dot_product_attention_fp8_fwd_wrapper dot_product_attention_fwd
        dot_product_attention_fwd_wrapper ffi_call scaled_dot scaled_matmul scaled_matmul_wrapper
    """,
    "the dialect lacks this factorization": """
        cholesky_update geqp3 hessenberg schur symmetric_product tridiagonal
    """,
    "of JAX's generators there is only threefry2x32": """
        philox2x32 philox4x32 rng_bit_generator rng_uniform threefry4x32
    """,
    "this sparse format is not supported; use BCOO or BCSR": """
        coo_fromdense coo_matmat coo_matvec coo_todense csr_fromdense csr_matmat csr_matvec
        csr_todense
    """,
    "shapes must be static": "dim_as_value dimension_size shape_assertion",
    "user-defined types and primitives of `hijax` are not supported": """
        call_hi_primitive call_hi_primitive_linearized from_edtype to_edtype
    """,
    "JAX has no forward mode for a `custom_vjp`": "custom_lin",
    "JAX uses it only while it transforms a program": """
        broadcast_to create_linear custom_jvp_call_jaxpr tie unreachable
    """,
    "use `lax.top_k`, which is what it does on a CPU": "approx_top_k",
    "write it as a product for each group": "ragged_dot_general",
    "use `lax.reduce_window` and its gradient": "select_and_scatter",
}

REFUSALS.update({name: reason for reason, names in REASONS.items() for name in names.split()})
