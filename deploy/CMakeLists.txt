install(TARGETS fleetpeak RUNTIME COMPONENT program)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/configs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/fleetpeak COMPONENT program)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC COMPONENT program)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC COMPONENT program)
install(DIRECTORY kubernetes prometheus slurm systemd DESTINATION ${CMAKE_INSTALL_DATADIR}/fleetpeak/deploy
        USE_SOURCE_PERMISSIONS COMPONENT program)
install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME fleetpeak
        COMPONENT program)
# Where systemd looks, under /usr or /usr/local. Nothing is enabled or started.
install(FILES systemd/fleetpeak-check.service systemd/fleetpeak-check.timer systemd/fleetpeak-coordinator.service
              systemd/fleetpeak-inspect.service systemd/fleetpeak-inspect.timer
        DESTINATION lib/systemd/system COMPONENT program)
install(FILES systemd/fleetpeak.sysusers DESTINATION lib/sysusers.d RENAME fleetpeak.conf COMPONENT program)

# The tarball's libraries. An RPATH, unlike a RUNPATH, also serves the libraries that those need in turn.
set_target_properties(fleetpeak PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/fleetpeak" INSTALL_RPATH_USE_LINK_PATH ON)
set_property(TARGET fleetpeak APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
install(CODE "set(program \"$<TARGET_FILE:fleetpeak>\")" COMPONENT bundle EXCLUDE_FROM_ALL)
install(SCRIPT bundle_libraries.cmake COMPONENT bundle EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_FILE_NAME fleetpeak-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Accepts and watches GPU clusters: achieved against peak, with the cause of each shortfall")
set(CPACK_PACKAGE_DESCRIPTION "Runs a checked microbenchmark for every dtype on each GPU, under mpirun, and gives a verdict.")
set(CPACK_PACKAGE_CONTACT "The fleetpeak maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS openmpi-bin)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/cpack_by_generator.cmake)
include(CPack)
