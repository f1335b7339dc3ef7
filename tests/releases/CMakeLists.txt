foreach(release d05a901)
  foreach(part interface databases failures defects spool report site_files)
    add_test(NAME release.${release}.${part}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/open.sh ${PROJECT_BINARY_DIR} ${release} ${part})
    set_tests_properties(release.${release}.${part} PROPERTIES TIMEOUT 300)
  endforeach()
endforeach()
